# doctest is one header, so a cross build can use the host's copy too.
find_file(DOCTEST_HEADER doctest/doctest.h PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
configure_file(${DOCTEST_HEADER} include/doctest/doctest.h COPYONLY)

# The tests are one translation unit, which compiles several times as fast as a unit for each file.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(native_tests ${test_sources})
set_target_properties(native_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(native_tests PRIVATE -O0)
target_compile_definitions(native_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_include_directories(native_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_link_libraries(native_tests PRIVATE pylinclf::core)

# One CTest test for each file. It fails if the file has no test case.
list(FILTER test_sources INCLUDE REGEX "/test_[^/]*$")
foreach(source IN LISTS test_sources)
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR} ${source})
  add_test(NAME ${name} COMMAND native_tests --source-file=*/${name})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 " TIMEOUT 900)
endforeach()
