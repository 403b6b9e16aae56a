"""A whole study from one file."""

EXPORTS = {
    "init_study": "pacebridge.study.examples",
    "run_demo": "pacebridge.study.examples",
    "run_study": "pacebridge.study.runner",
    "verify_study": "pacebridge.study.runner",
    "load_studies": "pacebridge.study.saved_study",
    "write_report": "pacebridge.study.saved_study",
    "export_r": "pacebridge.study.export",
    "simulate_study": "pacebridge.study.simulate_study",
    "compare": "pacebridge.parity.compare",
}
