function(add_policy_test name)
  gpubridge_add_test(policy-${name} SOURCES ${name}.c ${ARGN}
    LIBRARIES gpubridge_test_support gpubridge_policy gpubridge_base ${yaml_libraries})
  target_compile_definitions(test-policy-${name} PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
endfunction()

add_policy_test(reading)
add_policy_test(refusals)
add_policy_test(selectors)
gpubridge_add_test(policy-reload SOURCES reload.c LIBRARIES gpubridge_sim_machine gpubridge)

# A sanitizer has its own malloc, which a test cannot stand in front of.
if(NOT GPUBRIDGE_SANITIZE)
  add_policy_test(allocation)
  target_compile_options(test-policy-allocation PRIVATE -fno-builtin)
endif()

find_file(GPUBRIDGE_TURKISH_LOCALE tr_TR PATHS /usr/share/i18n/locales)
if(GPUBRIDGE_TURKISH_LOCALE)
  set(locale ${CMAKE_CURRENT_BINARY_DIR}/turkish-test)
  add_custom_command(OUTPUT ${locale}/LC_CTYPE
    COMMAND localedef -i ${GPUBRIDGE_TURKISH_LOCALE} -f ISO-8859-9 ${locale} VERBATIM)
  add_policy_test(locale ${locale}/LC_CTYPE NO_CTEST)
  gpubridge_add_test_run(policy-locale COMMAND test-policy-locale
    ENVIRONMENT LOCPATH=${CMAKE_CURRENT_BINARY_DIR})
else()
  message(STATUS "Skipping the policy's locale test: install the package `locales`")
endif()
