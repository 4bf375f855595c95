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
extra_css: [site.css]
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
  - Start here:
      - index.md
      - Installing: install.md
      - A first analysis: notebooks/first_analysis.md
      - Which model for my data: choosing.md
      - From other packages: translation.md
  - Guides:
      - A trial: notebooks/trial.md
      - An A/B/C test: notebooks/abc_test.md
      - Counts and rates: notebooks/counts_and_rates.md
      - Partial pooling: notebooks/partial_pooling.md
      - Repeated visits: notebooks/repeated_measures.md
      - A survival study: notebooks/survival.md
      - Competing risks: notebooks/competing_risks.md
      - A survey: notebooks/survey.md
      - Post-stratification: notebooks/post_stratification.md
      - A difference in differences: notebooks/difference_in_differences.md
      - An interrupted series: notebooks/interrupted_series.md
      - A disease map: notebooks/disease_map.md
      - A meta-analysis: notebooks/meta_analysis.md
      - A smooth: notebooks/smooths.md
      - More columns than rows: notebooks/shrinkage.md
      - A trial with gaps: notebooks/missing_data.md
      - Planning a trial: notebooks/planning_a_trial.md
  - Reference:
      - Formulas: formulas.md
      - Awkward data: data.md
      - Families: families.md
      - More than a mean: more_than_a_mean.md
      - Groups: groups.md
      - Smooths and shrinkage: smooths.md
      - Time, space and kinship: dependence.md
      - Censoring and known errors: observed.md
      - Survival: survival.md
      - Weights, surveys and panels: weights.md
      - Missing data: missing.md
      - Many fits, and power: many.md
      - Priors: priors.md
      - Predictions, effects and tables: results.md
      - Does the model fit?: criticism.md
      - Plots and the report: plots.md
      - Saving: saving.md
      - Classifiers: classifiers.md
      - Larger than memory: dask.md
      - scikit-learn and ArviZ: ecosystem.md
      - Your own family: own_family.md
      - Every name, in brief: api.md
      - Every name, in full: reference.md
  - Methods:
      - The check: checks.md
      - The classical fit: classical.md
      - Least squares: notebooks/least_squares.md
      - Exponential families: notebooks/exponential_families.md
      - Generative and discriminative: notebooks/generative_and_discriminative.md
      - The default priors: default_priors.md
      - How the models are built: model_methods.md
      - Samplers: samplers.md
      - Calibration: calibration.md
      - Speed: speed.md
      - The format of a saved fit: file_format.md
      - Architecture: architecture.md
