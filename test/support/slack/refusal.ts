/** An `ok: false` answer that a correct app may meet, such as `already_reacted`. */
export class Refusal extends Error {
  constructor(code, extra = {}) {
    super(code);
    this.code = code;
    this.extra = extra;
  }
}

/** An `ok: false` answer that shows a bug in the app. It is recorded in `violations`. */
export class Violation extends Refusal {
  constructor(code, detail = code, extra = {}) {
    super(code, { response_metadata: { messages: [`[ERROR] ${detail}`] }, ...extra });
    this.detail = detail;
  }
}
