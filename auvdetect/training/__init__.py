"""Training, evaluation and calibration on sonar."""
