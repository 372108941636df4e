"""Study files, planning, the Ray Tune driver, the store and the command line."""
