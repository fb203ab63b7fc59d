executable(
  'tuner-tests',
  'check_test.cc',
  'doctor_test.cc',
  'fuzz_test.cc',
  'profile_test.cc',
  'search_test.cc',
  dependencies: [catch2, tuner],
  kwargs: test_program,
)
