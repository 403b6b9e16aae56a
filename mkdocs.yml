site_name: pacebridge
site_description: The Epigenetic Pacemaker and Pace of Aging in Python, with R's answers
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - usage.md
  - Tutorials:
      - tutorials/geo.md
      - tutorials/porting.md
      - tutorials/clock.md
  - Methods:
      - qc.md
      - scoring.md
      - clocks.md
      - catalogue.md
      - calibration.md
      - cells.md
      - epm.md
      - pace.md
      - training.md
      - validation.md
      - surveys.md
      - R's models: models.md
      - change.md
      - power.md
      - studies.md
      - reports.md
      - noise.md
  - R:
      - r.md
      - porting.md
      - compare.md
      - parity.md
      - tolerances.md
  - Reference:
      - reference.md
      - files.md
      - matrices.md
      - scale.md
      - offline.md
      - speed.md
extra_css: [site.css]
