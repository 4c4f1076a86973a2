# SPDX-License-Identifier: Apache-2.0
"""Tests on files from other people's machines, which keep their own licences and lie outside."""

import os
from pathlib import Path

DATA = Path(os.environ.get("PERFREEL_DATA", "public")).resolve()
