package garage

import "testing"

func TestWholeHours(t *testing.T) {
	if got := Price(120); got != 6 {
		t.Errorf("got %v", got)
	}
}

func TestBegunHour(t *testing.T) {
	if got := Price(90); got <= 0 {
		t.Errorf("got %v", got)
	}
}
