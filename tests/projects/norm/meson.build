project('norm', 'c', 'fortran')

python = import('python').find_installation(pure: false)
numpy = run_command(python, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()
f2py = run_command(python, '-c', 'import numpy.f2py as f; print(f.get_include())', check: true).stdout().strip()

wrappers = custom_target(
  input: 'norm.f90',
  output: ['normmodule.c', 'norm-f2pywrappers2.f90'],
  command: [python, '-m', 'numpy.f2py', '@INPUT@', '-m', 'norm', '--lower'],
)
python.extension_module(
  'norm',
  ['norm.f90', wrappers, f2py / 'fortranobject.c'],
  c_args: ['-I' + numpy, '-I' + f2py],
  dependencies: dependency('openblas'),
  install: true,
)
