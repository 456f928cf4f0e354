"""A user's tables, folders, DICOM and model files in, one checked study out."""
