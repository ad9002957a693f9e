"""What a build keeps between runs, in `<out>/.orbit/`, and every write to the output folder."""
