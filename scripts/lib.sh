# shellcheck shell=bash
# Shared by the scripts and the slow suites. Sourcing it changes nothing but the shell's options.
# Progress goes to standard error, so that a caller's standard output stays its own.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/profstore

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "error: $*"
    exit 1
}

# install_packages NAME...: installs those of the Debian packages that are missing.
install_packages() {
    local package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian. Assuming that it has the equivalents of: $*"
        return
    fi
    local installed
    installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' "$@" 2>/dev/null) || true
    for package; do
        [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "Installing missing Debian packages: ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "sudo is missing; as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    # One unreachable source fails the update, though the others may have all that is needed.
    "${as_root[@]}" apt-get update -qq >&2 || say "Some package lists could not be updated."
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes \
        --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2
}

# install_listed LIST...: the same for scripts/packages/LIST.txt, which has one name a line.
install_listed() {
    local list packages=()
    for list; do
        mapfile -t -O "${#packages[@]}" packages <"$ROOT/scripts/packages/$list.txt"
    done
    install_packages "${packages[@]}"
}

# build [DIRECTORY [CMAKE OPTION...]]: configures and builds, by default the release in build/.
build() {
    local directory=${1:-$ROOT/build}
    install_listed build
    say "Building in $directory"
    cmake -S "$ROOT" -B "$directory" --log-level=WARNING "${@:2}" >&2
    cmake --build "$directory" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
}

# need_binary: exports PROFSTORE, the binary under test. Builds the release unless it is set.
need_binary() {
    if [[ -z ${PROFSTORE:-} ]]; then
        build "$ROOT/build"
        export PROFSTORE=$ROOT/build/profstore
    fi
}

# python_env NAME REQUIREMENTS: prints the folder of a cached virtual environment that holds the
# packages in the file REQUIREMENTS. It is made anew when that file changes.
python_env() {
    local folder=$CACHE/venv-$1
    if ! cmp --silent "$2" "$folder/requirements.txt"; then
        install_packages python3-venv || return
        say "Installing the Python packages of ${2#"$ROOT"/} into $folder"
        /usr/bin/python3 -m venv --clear "$folder" >&2 &&
            "$folder/bin/pip" install --quiet --disable-pip-version-check --requirement "$2" >&2 &&
            cp "$2" "$folder/requirements.txt" || return
    fi
    printf '%s\n' "$folder"
}

need_java() {
    command -v javac >/dev/null || install_packages default-jdk-headless
    command -v mvn >/dev/null || install_packages maven
}

# fetch_jars POM FOLDER: copies the artifacts that POM lists into FOLDER, unless it has them.
fetch_jars() {
    cmp --silent "$1" "$2/pom.xml" && return
    say "Fetching the artifacts of ${1#"$ROOT"/} into $2"
    rm -rf "$2"
    mvn --quiet --batch-mode --file "$1" dependency:copy \
        -DoutputDirectory="$2" -DmarkersDirectory="$2" >&2
    cp "$1" "$2/pom.xml"
}

# run_pytest [PYTEST ARGUMENT...]: runs tests against $PROFSTORE with Debian's Python.
run_pytest() {
    (cd "$ROOT" && /usr/bin/python3 -m pytest --numprocesses 2 "$@")
}

# run_tests DIRECTORY [PYTEST ARGUMENT...]: runs the unit tests and the black-box tests of a build.
run_tests() {
    ctest --test-dir "$1" --output-on-failure --parallel 2
    PROFSTORE=$1/profstore run_pytest "${@:2}"
}
