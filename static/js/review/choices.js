// Keys for a form of choices: a number picks that option, and moves on to the next choice.

export class Choices {
  constructor(form, onChange = () => {}) {
    Object.assign(this, { form, onChange });
    form.addEventListener("change", ({ target }) => this.#picked(target.closest(".choice")));
  }

  get all() {
    return [...this.form.querySelectorAll(".choice:enabled")];
  }

  get unpicked() {
    return this.all.filter((choice) => !choice.querySelector(":checked"));
  }

  /** By part, the index of the option that was picked. */
  get picks() {
    const checked = [...this.form.querySelectorAll(".choice :checked")];
    return Object.fromEntries(checked.map(({ name, value }) => [name.slice("pick:".length), Number(value)]));
  }

  start() {
    this.#picked(null);
  }

  pick(number) {
    const input = this.current?.querySelectorAll("input")[number - 1];
    if (!input) return;
    input.checked = true;
    this.#picked(this.current);
  }

  step(by) {
    this.#goTo(this.all[this.all.indexOf(this.current) + by] ?? this.current);
  }

  #picked(choice) {
    // Once a task is to be excluded, its wording needs no settling.
    const final = this.form.querySelector("[data-is-final]:checked");
    for (const other of this.form.querySelectorAll(".choice")) other.disabled = !!final && !other.contains(final);
    this.#goTo(this.unpicked[0] ?? choice ?? this.all[0]);
    this.onChange(this);
  }

  #goTo(choice) {
    if (this.current) this.current.ariaCurrent = null;
    this.current = choice;
    if (!choice) return;
    choice.ariaCurrent = "true";
    choice.scrollIntoView({ block: "nearest" });
  }
}
