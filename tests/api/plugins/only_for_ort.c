void* RegisterCustomOps(void) { return 0; }
