cmake_minimum_required(VERSION 3.20)
project(pylinclf LANGUAGES CXX)

option(PYLINCLF_WERROR "Treat compiler warnings as errors" OFF)
option(PYLINCLF_PYTHON "Build the Python extension" ON)
option(PYLINCLF_TESTS "Build the native tests, which need doctest" OFF)
option(PYLINCLF_WIDE_BASELINE "Give the baseline AVX-512's tile shapes, to test them anywhere" OFF)
set(PYLINCLF_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# A wheel for Windows then needs no C++ run-time DLL.
if(SKBUILD)
  set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreaded)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "pylinclf needs the vector extensions of GCC or Clang. In the Visual Studio "
                      "Installer, add \"C++ Clang tools for Windows\", and build with clang-cl.")
endif()

# Sets `flags` to GCC's options, in the spelling of this compiler.
function(spell_flags)
  if(CMAKE_CXX_COMPILER_FRONTEND_VARIANT STREQUAL "MSVC")
    list(TRANSFORM ARGN PREPEND /clang:)
  endif()
  set(flags ${ARGN} PARENT_SCOPE)
endfunction()

spell_flags(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno -fno-trapping-math)
add_compile_options(${flags})
if(PYLINCLF_WERROR)
  add_compile_options(-Werror)
endif()
if(PYLINCLF_SANITIZE)
  add_compile_options(-fsanitize=${PYLINCLF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${PYLINCLF_SANITIZE})
endif()

find_package(Threads REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     csrc/core/*.cpp csrc/gram/*.cpp csrc/design/*.cpp csrc/losses/*.cpp csrc/problem/*.cpp
     csrc/model/*.cpp csrc/solvers/*.cpp csrc/plan/*.cpp)
add_library(portable OBJECT ${sources} csrc/simd/dispatch.cpp)
target_link_libraries(portable PRIVATE Threads::Threads)
set(core_objects $<TARGET_OBJECTS:portable>)

# Parsing the standard headers takes longer than compiling most of our files, so each folder is one
# translation unit. File-local names must therefore differ within a folder.
set_target_properties(portable PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

# Only these objects get instruction-set flags, so the rest runs on any CPU.
function(add_instruction_set name table)
  add_library(simd_${name} OBJECT csrc/simd/${table}.cpp)
  spell_flags(-ffp-contract=fast ${ARGN})
  target_compile_options(simd_${name} PRIVATE ${flags})
  target_compile_definitions(simd_${name} PRIVATE PYLINCLF_ISA_TABLE=${name}_ops
                                                  PYLINCLF_ISA_NAME="${name}")
  set(core_objects ${core_objects} $<TARGET_OBJECTS:simd_${name}> PARENT_SCOPE)
endfunction()

if(PYLINCLF_WIDE_BASELINE)
  add_instruction_set(baseline table -DPYLINCLF_WIDE_BASELINE -Wno-psabi)
else()
  add_instruction_set(baseline table)
endif()
# On macOS and Windows, CMAKE_SYSTEM_PROCESSOR may name the host and not the target.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" PYLINCLF_IS_X86_64)
check_cxx_symbol_exists(__aarch64__ "" PYLINCLF_IS_ARM64)
if(PYLINCLF_IS_X86_64)
  set(avx2 -mavx2 -mfma)
  set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mprefer-vector-width=512)
  add_instruction_set(avx2 table ${avx2})
  add_instruction_set(avx512 table ${avx512})
  add_instruction_set(avx2_vnni grid_table ${avx2} -mavxvnni)
  add_instruction_set(avx512_vnni grid_table ${avx512} -mavx512vnni)
elseif(PYLINCLF_IS_ARM64 AND CMAKE_SYSTEM_NAME STREQUAL "Linux")  # on macOS the baseline has it
  add_instruction_set(dotprod grid_table -march=armv8.2-a+dotprod)
endif()

if(PYLINCLF_PYTHON)
  find_package(Python REQUIRED COMPONENTS Development.Module OPTIONAL_COMPONENTS Interpreter)
  find_package(pybind11 CONFIG REQUIRED)

  # pybind11's templates are slow to compile and the bindings hold no hot loop, so they are one
  # translation unit with little optimisation.
  file(GLOB binding_sources CONFIGURE_DEPENDS csrc/bindings/*.cpp)
  add_library(bindings OBJECT ${binding_sources})
  set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  if(NOT WIN32)
    set_source_files_properties(csrc/bindings/shutdown.cpp PROPERTIES COMPILE_OPTIONS -fno-exceptions
                                                                      SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
  spell_flags(-O1)
  target_compile_options(bindings PRIVATE ${flags})
  target_link_libraries(bindings PRIVATE pybind11::module)
  target_compile_definitions(
    bindings PRIVATE PYLINCLF_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")

  # Of an inline function that both use, the linker keeps the first copy: the core's optimised one.
  pybind11_add_module(_core NO_EXTRAS ${core_objects} $<TARGET_OBJECTS:bindings>)
  set_target_properties(_core PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(_core PRIVATE Threads::Threads)
  install(TARGETS _core DESTINATION pylinclf)
endif()

# The C++ library. scikit-build-core sets SKBUILD, and a wheel holds only the extension.
if(NOT SKBUILD)
  include(GNUInstallDirs)
  add_library(core STATIC ${core_objects})
  add_library(pylinclf::core ALIAS core)
  set_target_properties(core PROPERTIES OUTPUT_NAME pylinclf_core LINKER_LANGUAGE CXX)
  target_compile_features(core PUBLIC cxx_std_20)
  target_link_libraries(core PUBLIC Threads::Threads)

  # A link gives headers the same <pylinclf/...> names in the build tree as when they are installed.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/csrc ${PROJECT_BINARY_DIR}/include/pylinclf SYMBOLIC)
  target_include_directories(core INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

  set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pylinclf)
  install(TARGETS core EXPORT pylinclfTargets COMPONENT core)
  install(EXPORT pylinclfTargets NAMESPACE pylinclf:: DESTINATION ${config_dir} COMPONENT core)
  install(FILES cmake/pylinclfConfig.cmake DESTINATION ${config_dir} COMPONENT core)
  install(DIRECTORY csrc/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/pylinclf COMPONENT core
          FILES_MATCHING PATTERN *.hpp PATTERN bindings EXCLUDE)

  if(PYLINCLF_TESTS)
    enable_testing()
    add_subdirectory(tests/native)
  endif()
endif()
