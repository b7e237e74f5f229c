// Each visible text under `root`, with its contrast to what is behind it, as WCAG 2 defines that.
(root) => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  function luminance(layers) {
    for (const [colour, opacity] of [["white", 1], ...layers]) {
      Object.assign(canvas, { fillStyle: colour, globalAlpha: opacity });
      canvas.fillRect(0, 0, 1, 1);
    }
    const linear = (x) => (x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((x) => linear(x / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }

  function contrast(element, colour) {
    const styles = [];
    for (let each = element; each; each = each.parentElement) styles.unshift(getComputedStyle(each));
    const behind = styles.map((style) => [style.backgroundColor, 1]);
    const opacity = styles.reduce((product, style) => product * style.opacity, 1);
    const both = [luminance(behind), luminance([...behind, [colour, opacity]])];
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  }

  const found = [];
  for (const element of root.querySelectorAll(":not(svg *, .jp-OutputPrompt)")) {
    if (!element.checkVisibility() || element.disabled) continue;
    const own = [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE);
    const text = String(element.value || own.map((node) => node.data).join("")).trim();
    if (text && element.type !== "range") {
      found.push([text, contrast(element, getComputedStyle(element).color)]);
    } else if (element.placeholder?.replace("\u200b", "")) {
      const { color } = getComputedStyle(element, "::placeholder");
      found.push([element.placeholder, contrast(element, color)]);
    }
  }
  return found;
}
