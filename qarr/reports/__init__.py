"""Tables, plots and pages built from run directories. Nothing here imports torch."""
