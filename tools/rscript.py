"""Runs the Rscript that belongs to the R engine, with the given arguments."""

import os
import sys

from pacebridge.rbridge.runtime import find_runtime

runtime = find_runtime()
os.execvpe(runtime.rscript(), [runtime.rscript(), *sys.argv[1:]], runtime.environment())
