"""The causes of each gap. `steps.probes` scores altered crops; here that and all other evidence is weighed."""
