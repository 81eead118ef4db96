"use strict";

// Forms and query strings that are so ordinary that all of Express's parsers agree on them.

const PLAIN_FORM_FIELD = /^([a-zA-Z][\w.-]*)=([^=[\]]*)$/;
const MAX_FORM_FIELDS = 100;

/**
 * @param {string} text
 * @returns {Record<string, string> | undefined} Nothing if it takes Express.
 */
function parsePlainForm(text) {
  const fields = text.split("&", MAX_FORM_FIELDS + 1);
  if (fields.length > MAX_FORM_FIELDS) return undefined;
  /** @type {Record<string, string>} */
  const form = {};
  for (const field of fields) {
    const match = PLAIN_FORM_FIELD.exec(field);
    if (match === null || match[1] in form) return undefined;
    try {
      form[match[1]] = decodeURIComponent(match[2].replaceAll("+", " "));
    } catch {
      return undefined;
    }
  }
  return form;
}

module.exports = { parsePlainForm };
