"""Maven and Gradle, through the project's own wrapper."""

from sisyphus_agents.evidence.folder import Commands, Folder

FILES = r"\.(java|kts?|scala|groovy|gradle)$|(^|/)pom\.xml$"


def checks(folder: Folder) -> Commands:
    if folder.has("mvnw"):
        return {"tests": "./mvnw --batch-mode test"}
    return {"tests": "./gradlew --no-daemon test"} if folder.has("gradlew") else {}
