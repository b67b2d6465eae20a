// A second tap or click must not press whatever the first one put under the finger, least of all "Cast my vote".
// So after a button is pressed, the page takes no pointer until there has been no press for a moment.
// The buttons that mark a ballot lead to no other screen, and may be pressed quickly.
// Keys need no such guard, since each new screen takes the focus away from the buttons.

const QUIET_MS = 1000; // Longer than a slow double tap, and shorter than reading the next screen.

export function guardAgainstRepeatedPresses() {
  const { classList } = document.body;
  let timer;
  addEventListener("click", ({ detail, target }) => {
    const byPointer = detail > 0;
    if (!byPointer || !(classList.contains("settling") || target.closest("button:not([data-act])"))) return;
    classList.add("settling");
    clearTimeout(timer);
    timer = setTimeout(() => classList.remove("settling"), QUIET_MS);
  });
}
