"""Shape classes and blockers, as frozen data that knows neither PyTensor nor jaxprs."""
