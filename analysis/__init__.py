"""What is done with runs: results, experiments, pictures, reports and the monitor."""
