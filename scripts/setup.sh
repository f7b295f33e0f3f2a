# Shared by the scripts beside it: installs what a Debian or Ubuntu machine lacks. Source it from bash.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

as_root=()
((EUID == 0)) || as_root=(sudo)

# A package that this release does not have is left out; the build says what it then does without.
install_packages() {
  command -v apt-get >/dev/null || { echo "No apt-get here; make sure that you have: $*" >&2; return; }
  local package missing=() available=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  "${as_root[@]}" apt-get update -qq
  for package in "${missing[@]}"; do
    if apt-cache show "$package" >/dev/null 2>&1; then available+=("$package"); else echo "No package $package" >&2; fi
  done
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${available[@]}"
}

# Runs a command, and prints its name and how long it took.
phase() {
  local name=$1 start=$SECONDS
  shift
  "$@"
  echo "Phase \"$name\" took $((SECONDS - start)) s."
}

# Takes the names of dependency groups in pyproject.toml.
install_python_groups() {
  pip install --quiet --no-compile "${@/#/--group=}"
}

# Builds in build/NAME, where later runs find their objects again, and installs the package into .venv.
install_tensorsort() {
  local name=$1
  shift
  echo "Building tensorsort in build/$name (a few minutes the first time)"
  # Under another name for the same Python, scripts/package would compile the shaders again.
  python -m pip install --no-build-isolation --progress-bar off -Cbuild-dir="build/$name" "${@/#/-Ccmake.define.}" . |
    sed '/^Requirement already satisfied/d'
}

install_packages g++ libhwy-dev libvulkan-dev python3-dev python3-venv
[[ -x .venv/bin/pip ]] || "${PYTHON:-python3}" -m venv .venv
export PATH=$PWD/.venv/bin:$PATH
pip install --quiet 'pip>=25.1'
install_python_groups build
python scripts/build_backend.py | pip install --quiet --no-compile -r /dev/stdin
