"""What leaves a project: releases, models, and the archives that move it."""
