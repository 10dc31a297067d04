package garage

import "testing"

func TestDayPass(t *testing.T) {
	if got := DayPass(2); got != 40 {
		t.Errorf("got %v", got)
	}
}
