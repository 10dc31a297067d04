package garage

import (
	"os"
	"testing"
)

func TestSign(t *testing.T) {
	expected, err := os.ReadFile("expected/sign.txt")
	if err != nil {
		t.Fatal(err)
	}
	if got := Sign() + "\n"; got != string(expected) {
		t.Errorf("got %v", got)
	}
}
