cmake_minimum_required(VERSION 3.18)
project(norm LANGUAGES C Fortran)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(BLAS REQUIRED)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import numpy.f2py as f; print(f.get_include())"
  OUTPUT_VARIABLE F2PY OUTPUT_STRIP_TRAILING_WHITESPACE
)
add_custom_command(
  OUTPUT normmodule.c norm-f2pywrappers2.f90
  COMMAND ${Python_EXECUTABLE} -m numpy.f2py ${CMAKE_SOURCE_DIR}/norm.f90 -m norm --lower
)
python_add_library(norm MODULE WITH_SOABI norm.f90 normmodule.c norm-f2pywrappers2.f90 ${F2PY}/fortranobject.c)
target_include_directories(norm PRIVATE ${F2PY})
target_link_libraries(norm PRIVATE Python::NumPy BLAS::BLAS)
install(TARGETS norm DESTINATION .)
