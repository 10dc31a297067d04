package garage

import "testing"

func TestWholeHours(t *testing.T) {
	if got := Price(Stay{Minutes: 120}); got != 6 {
		t.Errorf("got %v", got)
	}
}

func TestBegunHour(t *testing.T) {
	if got := Price(Stay{Minutes: 90}); got != 6 {
		t.Errorf("got %v", got)
	}
}
