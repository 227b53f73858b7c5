pinbad_module(incident USES report)
