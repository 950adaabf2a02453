"""The example rules, under Prometheus's own promtool."""

import os
import subprocess
from pathlib import Path


def test_the_example_rules():
    cases = Path(__file__).with_name("alerts_test.yaml")
    subprocess.run([os.environ["PROMTOOL"], "test", "rules", cases], check=True)
