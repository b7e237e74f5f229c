"""The HTML reports and the data behind their sliders."""
