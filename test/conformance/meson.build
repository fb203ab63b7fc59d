conformance_support = static_library(
  'conformance_support',
  'support/counters.cc',
  'support/driver.cc',
  'support/gate.cc',
  'support/memory.cc',
  'support/process.cc',
  'support/report.cc',
  'support/trial.cc',
  dependencies: [cuda_headers, system_libraries],
  kwargs: test_build,
)

# The programs name libcuda.so.1 and have no RPATH once installed: LD_LIBRARY_PATH picks the driver.
conformance_programs = {
  'conformance': [
    'bytes.cc',
    'capture.cc',
    'contexts.cc',
    'device_side.cc',
    'fast_pinning.cc',
    'host_side.cc',
    'main.cc',
    'pitched.cc',
    'platforms.cc',
    'processes.cc',
    'simulator.cc',
    'streams.cc',
    'teardown.cc',
    'verify.cc',
    'waits.cc',
  ],
  'soak': ['soak.cc'],
}

foreach name, sources : conformance_programs
  executable(
    name,
    sources,
    link_with: [conformance_support, sim_library],
    dependencies: [cuda_headers, system_libraries],
    kwargs: test_program,
  )
endforeach
