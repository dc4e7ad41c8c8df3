site_name: pylinclf
site_dir: build/manual
strict: true
use_directory_urls: false # so that it can be read from the disk
theme: readthedocs
hooks: [tools/manual.py] # adds the README, the benchmarks' guide and the reference
exclude_docs: __pycache__
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - install.md
  - CHANGELOG.md
  - Guide:
      - choosing.md
      - regression.md
      - tuning.md
      - many-fits.md
      - kernels.md
      - tables.md
      - inference.md
      - metrics.md
      - plots.md
      - dask.md
      - scikit-learn.md
      - patching.md
      - deploying.md
      - model-files.md
  - Reference:
      - api.md
      - reference/pylinclf.md
      - reference/pylinclf.kernels.md
      - reference/pylinclf.model_selection.md
      - reference/pylinclf.preprocessing.md
      - reference/pylinclf.metrics.md
      - reference/pylinclf.plot.md
      - reference/pylinclf.io.md
      - limits.md
      - performance.md
  - Inside:
      - solvers.md
      - CONTRIBUTING.md
      - bibliography.md
      - cpp.md
      - benchmarks.md
