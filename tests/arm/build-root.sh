#!/usr/bin/env bash
# Unpacks Debian's arm64 Python and the aarch64 wheels of ld-keras[pi] into a folder. Needs apt, but not root.
# Usage: build-root.sh FOLDER PYTHON
set -euo pipefail
root=$(realpath "$1")
python=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir -p "$root/proc" "$work"/{lists,cache/archives}/partial
touch "$work/status"
apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oAPT::Sandbox::User="$(id -un)"
  -oDir::State::lists="$work/lists" -oDir::State::status="$work/status" -oDir::Cache="$work/cache")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends python3 libstdc++6 zlib1g
for package in "$work"/cache/archives/*.deb; do dpkg -x "$package" "$root"; done
[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"

version=$(basename "$(realpath "$root/usr/bin/python3")")
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$work" .
platforms=()
for glibc in $(seq 17 36); do platforms+=(--platform "manylinux_2_${glibc}_aarch64"); done
"$python" -m pip install --quiet --upgrade --target "$root/site" --only-binary=:all: --python-version "${version#python}" \
  --platform manylinux2014_aarch64 "${platforms[@]}" "$(echo "$work"/ld_keras-*.whl)[pi]"
rm -rf "$root"/site/{ld_keras,export,pi_runtime} # The test runs the checkout's.

# LiteRT reads this file to choose its kernels, and crashes on an x86 one. QEMU looks in the root first.
for core in $(seq 0 $(($(nproc --all) - 1))); do
  printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$core"
  printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
done >"$root/proc/cpuinfo"
