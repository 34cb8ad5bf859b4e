site_name: Farr
site_description: Biostatistics from a data file to R's numbers, checked and explained
site_dir: build/site
exclude_docs: tools/
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the reader's own fonts, so that the site loads nothing from elsewhere
  favicon: icon.svg
  logo: icon.svg
  features: [navigation.tabs, navigation.footer, navigation.indexes, navigation.prune, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: white
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: black
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

hooks: [docs/tools/pages.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/tools/docstrings.py]
            docstring_style: null
            heading_level: 1
            show_root_heading: true
            show_source: false
            show_bases: false
            show_labels: false
            separate_signature: true
            show_root_full_path: false
            line_length: 88

nav:
  - Home: index.md
  - Learn:
      - learn/which-analysis.md
      - learn/app.md
      - learn/tutorial.md
      - Worked studies:
          - learn/studies/cohort.md
          - learn/studies/trial.md
          - learn/studies/case-control.md
          - learn/studies/survey.md
          - learn/studies/propensity.md
          - learn/studies/missing-values.md
          - learn/studies/diagnostic.md
          - learn/studies/prediction.md
  - How to:
      - Get data ready:
          - how-to/data/data.md
          - how-to/data/prepare.md
          - how-to/data/missing.md
          - how-to/data/large.md
      - Plan and analyse:
          - how-to/analyses/planning.md
          - how-to/analyses/classical.md
          - how-to/analyses/surveys.md
          - how-to/analyses/propensity.md
          - how-to/analyses/diagnosis.md
          - how-to/analyses/prediction.md
          - how-to/analyses/agreement.md
      - Fit and question a model:
          - how-to/models/linear.md
          - how-to/models/glm.md
          - how-to/models/categories.md
          - how-to/models/survival.md
          - how-to/models/risks.md
          - how-to/models/repeated.md
          - how-to/models/effects.md
          - how-to/models/trust.md
      - Write up:
          - how-to/writing/words.md
          - how-to/writing/plots.md
          - how-to/writing/tables.md
          - how-to/writing/report.md
  - Reference: # docs/tools/pages.py adds a page for each public name
      - reference/index.md
      - reference/formulas.md
      - reference/study.md
      - reference/translation.md
  - Internals:
      - internals/performance.md
      - internals/architecture.md
      - internals/contributing.md
      - internals/reference-tests.md
      - internals/changelog.md
