# Debian has no static fmt, and the header-only form adds seconds to every file that includes it.
fmt_headers = dependency('fmt').partial_dependency(compile_args: true, includes: true)
fmt_library = static_library(
  'fmt',
  'base/fmt.cc',
  cpp_args: ['-DFMT_HEADER_ONLY', '-fkeep-inline-functions', '-ffunction-sections'],
  dependencies: fmt_headers,
  override_options: quick_build,
)
fmt = declare_dependency(dependencies: fmt_headers, link_with: fmt_library, link_args: '-Wl,--gc-sections')

libcmt_dependencies = [cuda_headers, fmt, small_messages, system_libraries]

subdir('profiles')
subdir('files')

vector_loops = []
foreach name, flag : {'sse2': '-msse2', 'avx2': '-mavx2', 'avx512': '-mavx512f'}
  vector_loops += static_library(
    name,
    'kernels' / name + '.cc',
    cpp_args: flag,
    include_directories: root_include,
  )
endforeach

# A small copy runs through a dozen files, and gains 0.1 µs if they are optimised together. That takes
# too long to do for the tuner and every test, so the objects hold plain code as well.
lto = cpp.get_id() == 'gcc' and get_option('optimization') in ['2', '3'] and get_option('b_sanitize') == 'none' and not get_option('b_lto')

# Everything below api/, from the lowest layer up. The tuner and the unit tests link it too.
engine_library = static_library(
  'engine',
  'base/log.cc',
  'base/settings.cc',
  'base/text.cc',
  'host/cgroup.cc',
  'host/cpu_meter.cc',
  'host/cpu_set.cc',
  'host/folder.cc',
  'host/hardware.cc',
  'host/pages.cc',
  'host/pcie.cc',
  'host/system.cc',
  'host/threads.cc',
  'host/topology.cc',
  'kernels/loops.cc',
  'driver/driver.cc',
  'driver/load.cc',
  'driver/loader_cache.cc',
  'driver/queries.cc',
  'telemetry/counters.cc',
  'telemetry/counters_file.cc',
  'telemetry/output_file.cc',
  'telemetry/path_pattern.cc',
  'telemetry/stats_file.cc',
  'telemetry/telemetry.cc',
  'telemetry/trace.cc',
  'telemetry/trace_file.cc',
  'workers/board.cc',
  'workers/forecast.cc',
  'workers/handout.cc',
  'workers/parking.cc',
  'workers/workers.cc',
  'staging/dma.cc',
  'staging/download.cc',
  'staging/express.cc',
  'staging/faults.cc',
  'staging/gate.cc',
  'staging/host_side.cc',
  'staging/lease.cc',
  'staging/link.cc',
  'staging/mover.cc',
  'staging/pipeline.cc',
  'staging/pool.cc',
  'staging/pools.cc',
  'staging/upload.cc',
  'staging/waiter.cc',
  'policy/decide.cc',
  'policy/estimates.cc',
  'policy/table.cc',
  profile_sources,
  'engine/attempt.cc',
  'engine/describe.cc',
  'engine/engine.cc',
  'engine/fast_pinning.cc',
  'engine/gpus.cc',
  'engine/host_copies.cc',
  'engine/survey.cc',
  'engine/verify.cc',
  file_sources,
  include_directories: root_include,
  dependencies: libcmt_dependencies,
  cpp_args: lto ? ['-flto', '-ffat-lto-objects'] : [],
  cpp_pch: standard_pch,
  link_with: vector_loops,
)
engine = declare_dependency(
  include_directories: root_include,
  dependencies: libcmt_dependencies,
  link_with: engine_library,
  link_args: lto ? '-fno-lto' : [],
)

libcmt = shared_library(
  'cmt',
  'api/call.cc',
  'api/process.cc',
  'api/public.cc',
  'api/public_files.cc',
  'api/shim_entry.cc',
  include_directories: root_include,
  dependencies: libcmt_dependencies,
  link_with: engine_library,
  link_args: [
    guest_link_args,
    lto ? '-flto=auto' : [],
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ],
  link_depends: 'exports.map',
  soversion: 1,
  install: true,
  install_dir: shim_dir,
  install_rpath: '$ORIGIN',
)

# Programs link through these. With the shim's folder on their search paths, -lcuda and the loader
# would give them the shim unasked.
foreach name : ['libcmt.so', 'libcmt.so.1']
  install_symlink(name, pointing_to: 'cmt/libcmt.so.1', install_dir: get_option('libdir'))
endforeach

up_to_prefix = '..'
foreach folder : get_option('libdir').split('/')
  up_to_prefix = up_to_prefix / '..'
endforeach
configure_file(
  input: 'cmt.pc.in',
  output: 'cmt.pc',
  configuration: {
    'up_to_prefix': up_to_prefix,
    'includedir': get_option('includedir'),
    'libdir': get_option('libdir'),
    'version': meson.project_version(),
  },
  install_dir: get_option('libdir') / 'pkgconfig',
)
