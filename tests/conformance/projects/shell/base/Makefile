test:
	sh tests/run.sh
