"""Models: each is calibrated once on a plane, and then predicts it block by block."""
