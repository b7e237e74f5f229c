#!/usr/bin/env bash
# Build the wheel, install it outside the checkout on the newest dependencies, and run jobs.py.
# Each argument is a check in an environment of its own:
#   core     no extra
#   EXTRA    that extra alone
#   newest   no extra, on conda-forge's newest Python, with deprecation warnings as errors
# Use `make test-install`, which puts uv on the PATH and sets TORCH.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
# The environments take turns at one path, so a library is compiled once for all of them.
export PYTHONPYCACHEPREFIX=$work/bytecode
export OMP_NUM_THREADS=1 TQDM_DISABLE=1

core_jobs="bundled_suites baseline openai_model stored_run"
uv build --quiet --wheel --out-dir dist "$root"
wheel=$(echo "$work"/dist/*.whl)

new_environment() {
    uv venv --quiet --clear --python "$1" env
}

install() {
    uv pip install --quiet --python env --only-binary :all: "$@"
}

job() (
    echo "  $1"
    cd "$(mktemp -d "$work/job.XXXX")"
    PATH=$work/env/bin:$PATH WFKIT_CACHE_DIR=$PWD/cache python "$root/tests/install/jobs.py" "$1"
)

check_core() {
    new_environment "$(command -v python)"
    install "$wheel"
    for name in contents $core_jobs; do job "$name"; done
}

check_extra() {
    new_environment "$(command -v python)"
    if [ "$1" = local ]; then
        # uv does not read pip's settings, which may offer a build of torch without CUDA.
        pip --python env install --quiet --no-compile --no-deps "$TORCH"
    fi
    install "$wheel[$1]"
    job "$1"
}

# A new Python often lacks wheels of a dependency. The jobs that do not import it must still pass.
check_what_installs() {
    install --no-deps "$wheel"
    python -c 'import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' <"$root/pyproject.toml" |
        while read -r requirement; do
            install "$requirement" 2>/dev/null || echo "  No wheel of $requirement."
        done
    for name in $core_jobs; do
        if job "$name" 2>errors; then continue; fi
        grep ModuleNotFoundError errors || { cat errors >&2 && exit 1; }
    done
}

check_newest() (
    spec=python
    strict=error::DeprecationWarning,error::PendingDeprecationWarning,error::FutureWarning
    while true; do
        rm -rf python
        micromamba create --yes --quiet --prefix "$work/python" \
            --override-channels --channel conda-forge "$spec"
        version=$(python/bin/python -c 'import sysconfig; print(sysconfig.get_python_version())')
        echo "  Python $version"
        new_environment python/bin/python
        if install "$wheel"; then break; fi
        PYTHONWARNINGS=$strict check_what_installs
        spec="python>=3.11,<$version.0a0"
    done
    for name in $core_jobs; do PYTHONWARNINGS=$strict job "$name"; done
)

for check in "$@"; do
    echo "$check"
    SECONDS=0
    case $check in
    core) check_core ;;
    newest) check_newest ;;
    *) check_extra "$check" ;;
    esac
    echo "  Passed in $SECONDS s."
done
