# shellcheck shell=bash disable=SC2154  # env.sh sets $deps
# What the project depends on, and how to tell that it is there.

# A package is fetched only if its probe fails. Linters are pinned: their verdicts vary by version.
# clang-22 holds the compiler's own headers, which clang-tidy needs, and precompiles others for it.
readonly dependencies='
group    source  package                       probe
build    apt     g++                           has_cxx20
build    apt     meson                         at_least 1.0 meson --version
build    apt     ninja-build                   command -v ninja
build    apt     pkg-config                    command -v pkg-config
build    apt     python3                       at_least 3.9 python3 --version
build    apt     libfmt-dev                    pkg-config fmt
build    apt     libcli11-dev                  pkg-config CLI11
build    apt     libabsl-dev                   pkg-config absl_statusor
build    apt     libprotobuf-dev               pkg-config protobuf
build    apt     protobuf-compiler             protoc --version
build    apt     nanopb                        nanopb_generator.py --version
build    apt     libnanopb-dev                 has_header pb.h || has_header nanopb/pb.h
build    pypi    nvidia-cuda-runtime==13.0.96  cuda_header cuda.h
build    pypi    nvidia-cufile==1.15.1.6       cuda_header cufile.h
test     apt     catch2                        pkg-config catch2
test     apt     python3-pytest                at_least 7.0 pytest --version
test     apt     spin                          command -v spin
test     apt     gcc                           command -v gcc
test     apt     binutils                      command -v readelf
test     apt     git                           command -v git
test     apt     ccache                        command -v ccache
test     apt     zsh                           zsh -fc "zmodload zsh/zpty"
test     apt     python3-yaml                  pytest_can_import yaml
image    apt     buildah                       buildah --version
memcheck apt     valgrind                      valgrind --version
sanitize apt     g++                           has_sanitizers
driver   conda   cuda-compat=13.2.0            nvidia_driver
lint     apt     clang-format-14               clang-format-14 --version
lint     apt     shellcheck                    shellcheck --version
lint     conda   clang-tools=22.1,clang-22     exactly 22.1 clang-tidy --version && clang++-22 --version
lint     pypi    ruff==0.17.8                  exactly 0.17.8 ruff --version
lint     pypi    mypy==2.5.0                   exactly 2.5.0 mypy --version
portable conda   gxx_impl_linux-64=12.4,sysroot_linux-64=2.28 portable_tool g++ --version
portable apt     patchelf                      command -v patchelf
portable pypi    wheel==0.45.1                 test -d .deps/pypi/wheel/wheel
pip      apt     python3-pip                   pip3 --version
rattler  pypi    py-rattler==0.30.0            test -d .deps/pypi/py-rattler/rattler
'

# Not from standard error: the shell's "command not found" holds a path, which may hold a number.
version_of() { "$@" 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)+' | sed -n 1p; }
exactly() { [[ $(version_of "${@:2}") == "$1"?(.*) ]]; }
at_least() { printf '%s\n' "$1" "$(version_of "${@:2}")" | sort --check=quiet --version-sort; }

# shellcheck disable=SC2086  # As for Meson, CXX may be several words: "ccache g++".
cxx() { ${CXX:-g++} "$@"; }

has_header() { cxx -std=c++20 -E -x c++ -include "$1" /dev/null; }
has_cxx20() { has_header barrier; }

has_sanitizers() {
  local name
  for name in asan ubsan tsan; do
    [[ -e $(cxx -print-file-name="lib$name.so") ]] || return
  done
}

# Prints the path of a CUDA header: from a toolkit of 12.4 or newer, or else from a wheel.
cuda_header() {
  local nvcc toolkit version
  nvcc=$(command -v nvcc) || true
  for toolkit in "${CUDA_HOME-}" "${CUDA_PATH-}" "${nvcc%/bin/nvcc}" /usr/local/cuda; do
    [[ -f $toolkit/include/cuda.h && -f $toolkit/include/$1 ]] || continue
    version=$(sed -n 's/^#define CUDA_VERSION //p' "$toolkit/include/cuda.h")
    if ((version >= 12040)); then
      realpath "$toolkit/include/$1"
      return
    fi
  done
  realpath -e "$deps"/pypi/nvidia-*/nvidia/*/include/"$1"
}

# Prints the path of NVIDIA's user-mode driver, which answers cuGetProcAddress without a GPU.
nvidia_driver() {
  ls "${CMT_TEST_NVIDIA_DRIVER:-$deps/conda/cuda-compat/cuda-compat/libcuda.so.1}"
}

readonly portable_tools=$deps/conda/gxx_impl_linux-64/bin/x86_64-conda-linux-gnu
portable_tool() { "$portable_tools-$1" "${@:2}"; }

# pytest may belong to another Python than the first on PATH.
pytest_can_import() { pytest -p "$1" --version --version; }

mypy() { PYTHONPATH=$deps/pypi/mypy command mypy "$@"; }

# missing SOURCE GROUP...: prints the groups' packages from that source whose probe fails.
missing() {
  local group source package probe
  while read -r group source package probe; do
    if [[ $source == "$1" && " ${*:2} " == *" $group "* ]]; then
      (cd "$root" && eval "$probe") </dev/null &>/dev/null || echo "$package"
    fi
  done <<<"$dependencies"
}

# need GROUP...: gets what the groups lack, or says what is missing and exits.
need() {
  local source packages
  [[ $(uname -sm) == 'Linux x86_64' ]] || die 'cmt runs on x86-64 Linux only'
  for source in apt pypi conda; do
    mapfile -t packages < <(missing "$source" "$@" | sort -u)
    ((${#packages[@]})) || continue
    "fetch_$source" "${packages[@]}" || die "could not get ${packages[*]} from $source"
    use_deps
    mapfile -t packages < <(missing "$source" "$@" | sort -u)
    ((${#packages[@]} == 0)) ||
      die "installed, but broken or hidden by another version on PATH: ${packages[*]}"
  done
  if [[ " $* " == *' build '* ]]; then
    mkdir -p "$deps/include"
    ln -sf "$(cuda_header cuda.h)" "$(cuda_header cufile.h)" "$deps/include"
  fi
}
