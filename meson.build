project(
  'cmt',
  'c',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=2', 'libdir=lib'],
)

cpp = meson.get_compiler('cpp')
python = find_program('python3')

if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  error('cmt runs on x86-64 Linux only')
endif

# Before the wheel's branch, so that pip puts these into the environment's share/ as well.
install_data('scripts/completion/cmt.bash', rename: 'cmt', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('scripts/completion/cmt.zsh', rename: '_cmt', install_dir: get_option('datadir') / 'zsh/site-functions')

if get_option('wheel')
  subdir('python')
  subdir_done()
endif

root_include = include_directories('.', 'include')
shim_dir = get_option('libdir') / 'cmt'

add_project_arguments(
  '-fvisibility=hidden',
  '-fvisibility-inlines-hidden',
  '-fstack-clash-protection',  # A large frame must not reach past a caller's guard page.
  '-Wno-missing-field-initializers',
  '-DCMT_VERSION="@0@"'.format(meson.project_version()),
  '-DCMT_SHIM_DIR="@0@"'.format(shim_dir),
  language: 'cpp',
)

toolkit_include = get_option('toolkit_include')
if not cpp.has_header('cuda.h', args: '-I' + toolkit_include)
  error('cuda.h is not in @0@: name its folder with -Dtoolkit_include=DIR'.format(toolkit_include))
endif
cuda_headers = declare_dependency(compile_args: ['-isystem', toolkit_include])

# Ubuntu keeps nanopb's headers in a folder of their own, but its generator writes <pb.h>.
if not cpp.has_header('pb.h') and import('fs').is_dir('/usr/include/nanopb')
  add_project_arguments('-isystem/usr/include/nanopb', language: ['c', 'cpp'])
endif

# For code that no copy waits for.
quick_build = get_option('optimization') in ['2', '3'] ? ['optimization=1'] : []

# For targets of many files, where reading headers would take half of the time.
standard_pch = meson.current_source_dir() / 'pch/standard.h'
tuner_pch = meson.current_source_dir() / 'pch/tuner.h'

system_libraries = [dependency('threads'), cpp.find_library('dl', required: false)]

# For libraries that live in other people's processes, which bring their own C++ runtime.
# libgcc stays shared: a private unwinder aborts when the host's exception passes through us.
guest_link_args = ['-Wl,-Bsymbolic', '-Wl,-z,nodelete']
if get_option('b_sanitize') == 'none'
  guest_link_args += ['-static-libstdc++', '-Wl,--exclude-libs,ALL', '-Wl,-u,__cxa_pure_virtual']
endif

install_headers('include/cmt/cmt.h', subdir: 'cmt')

subdir('proto')
subdir('libcmt')
subdir('shim')
if get_option('tuner')
  subdir('tuner')
endif
if get_option('tests')
  subdir('test')
endif
