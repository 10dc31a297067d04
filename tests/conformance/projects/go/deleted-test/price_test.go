package garage

import "testing"

func TestWholeHours(t *testing.T) {
	if got := Price(120); got != 6 {
		t.Errorf("got %v", got)
	}
}
