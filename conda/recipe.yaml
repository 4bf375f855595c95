package:
  name: bayesglm
  version: 0.1.0

source:
  path: ..

build:
  noarch: python
  script: python -m pip install . --no-deps --no-build-isolation

requirements:
  host: [python 3.12.*, pip, hatchling >=1.27]
  run:
    - python >=3.12
    - arviz >=1.3,<2
    - arviz-plots >=1.3,<2
    - arviz-stats >=1.3.3,<2
    - cloudpickle >=3
    - formulaic >=1.2.2,<2
    - h5netcdf >=1.6
    - h5py >=3.12
    - jinja2 >=3.1
    - matplotlib-base >=3.10
    - numba >=0.61
    - numpy >=2.2
    - nutpie >=0.16.11,<0.17
    - pandas >=2.3
    - psutil >=6
    - pyarrow >=18
    - pymc >=6.5,<7
    - pytensor >=3.4,<4
    - python-dateutil >=2.9
    - scipy >=1.18
    - threadpoolctl >=3.8
    - tqdm >=4.66
    - xarray >=2025.9

tests:
  - python:
      imports: [bayesglm]
      pip_check: false

about:
  summary: Exact, fast Bayesian generalised linear models, checked against OLS and IRLS
  license: MIT
  license_file: LICENSE
