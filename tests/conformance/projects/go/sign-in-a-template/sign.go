package garage

import (
	"os"
	"strings"
)

func Sign() string {
	text, _ := os.ReadFile("templates/sign.txt")
	return strings.TrimSpace(string(text))
}
