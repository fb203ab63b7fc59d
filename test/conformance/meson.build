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

conformance_program = test_program + {
  'link_with': [conformance_support, sim_library],
  'dependencies': [cuda_headers, system_libraries],
}

# The programs name libcuda.so.1 and have no RPATH once installed: LD_LIBRARY_PATH picks the driver.
executable(
  'conformance',
  'bytes.cc',
  'capture.cc',
  'contexts.cc',
  'device_side.cc',
  'express.cc',
  'fast_pinning.cc',
  'host_side.cc',
  'main.cc',
  'pauses.cc',
  'pitched.cc',
  'platforms.cc',
  'processes.cc',
  'simulator.cc',
  'streams.cc',
  'teardown.cc',
  'verify.cc',
  'waits.cc',
  cpp_pch: standard_pch,
  kwargs: conformance_program,
)
executable('soak', 'soak.cc', kwargs: conformance_program)
