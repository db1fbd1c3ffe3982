.PHONY: bench bench-pod bench-controller
# One after the other: as prerequisites they would run at once, and each would slow the other.
bench: ## Measure speed and memory (about a quarter of an hour, on an idle machine)
	@$(MAKE) bench-pod
	@$(MAKE) bench-controller

bench-pod: $(BINARY) $(IMAGE_ARCHIVE) | packages-python packages-bench ## Measure the supervisor alone
	scripts/with-cluster "the benchmark" env PYTHONPATH=tests $(PYTHON_TOOL) python tests/bench/pod.py $(BENCH)

bench-controller: $(BINARY) | packages-python ## Measure the controller among 10,000 runners, or RUNNERS
	scripts/with-cluster "the benchmark" env PYTHONPATH=tests $(PYTHON_TOOL) python tests/bench/controller.py $(RUNNERS)
