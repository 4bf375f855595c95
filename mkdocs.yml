site_name: bayesglm
site_dir: out/site
use_directory_urls: false
strict: true
validation: { anchors: warn, omitted_files: warn, unrecognized_links: warn }
hooks: [tools/site.py]
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            inherited_members: true
            merge_init_into_class: true
            docstring_options: { warn_unknown_params: false }
nav:
  - A first fit:
      - index.md
      - Installing: install.md
      - A first analysis: notebooks/first_analysis.md
      - Formulas: formulas.md
      - Awkward data: data.md
      - From other packages: translation.md
  - Which model for my data:
      - Which model: choosing.md
      - Families: families.md
      - Counts and rates: notebooks/counts_and_rates.md
      - More than a mean: more_than_a_mean.md
      - Groups: groups.md
      - Partial pooling: notebooks/partial_pooling.md
      - Censoring and known errors: observed.md
      - Weights, surveys and panels: weights.md
      - A survey: notebooks/survey.md
      - A difference in differences: notebooks/difference_in_differences.md
      - Survival: survival.md
      - A survival study: notebooks/survival.md
      - Competing risks: notebooks/competing_risks.md
      - A meta-analysis: notebooks/meta_analysis.md
      - Smooths and shrinkage: smooths.md
      - A smooth: notebooks/smooths.md
      - More columns than rows: notebooks/shrinkage.md
      - Time, space and kinship: dependence.md
      - Repeated visits: notebooks/repeated_measures.md
      - An interrupted series: notebooks/interrupted_series.md
      - A disease map: notebooks/disease_map.md
      - Missing data: missing.md
      - A trial with gaps: notebooks/missing_data.md
      - Many fits, and power: many.md
      - Planning a trial: notebooks/planning_a_trial.md
      - Priors: priors.md
      - Classifiers: classifiers.md
      - Larger than memory: dask.md
  - How to report it:
      - Results: results.md
      - A trial: notebooks/trial.md
      - An A/B/C test: notebooks/abc_test.md
      - Post-stratification: notebooks/post_stratification.md
      - Saving: saving.md
      - scikit-learn and ArviZ: ecosystem.md
  - How it works:
      - The check: checks.md
      - The classical fit: classical.md
      - Least squares: notebooks/least_squares.md
      - Exponential families: notebooks/exponential_families.md
      - Generative and discriminative: notebooks/generative_and_discriminative.md
      - Samplers: samplers.md
      - Speed: speed.md
      - Architecture: architecture.md
  - Reference:
      - At a glance: api.md
      - Your own family: own_family.md
      - In full: reference.md
