"""Fixed limits. Past one, the answer is a quick and clear refusal or a marked cut."""

PROMPT_BYTES = 1_000_000
FILE_BYTES = 50_000_000
IMAGE_BYTES = 3_750_000  # 5 MB as base64, the least that a provider takes
RESULT_BYTES = 50_000
REPORT_BYTES = 12_000
PLAN_STEPS = 100
LANES_PER_SESSION = 1_000
LANE_DEPTH = 3
STEPS_PER_TURN = 500
ROUNDS_PER_TURN = 25
PLAN_REVIEWS = 3
CHECK_RETRIES = 3
REQUEST_RETRIES = 5
ATTEMPTS = 8
COMMAND_IN_TITLE = 60  # characters of a command that the title of its permission repeats
