package garage

import "testing"

func TestWholeHours(t *testing.T) {
	if got := Price(120); got != 8 {
		t.Errorf("got %v", got)
	}
}

func TestBegunHour(t *testing.T) {
	if got := Price(90); got != 8 {
		t.Errorf("got %v", got)
	}
}
