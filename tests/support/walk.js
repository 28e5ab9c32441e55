// Lists what a person could use on the page now, and keeps the elements in `walkControls`.
() => {
  const KINDS = {
    field: '[data-testid="stTextInput"] input:not([type="password"]), [data-testid="stTextArea"] textarea',
    editor: '.cm-content[contenteditable="true"]',
    prompt: '[data-testid="stChatInputTextArea"]',
    menu: ':is([data-testid="stSelectbox"], [data-testid="stMultiSelect"]) input',
    button: ':is([data-testid="stButton"], [data-testid="stFormSubmitButton"]) button',
    view: '[role="tab"], [role="radio"], [data-testid="stPopoverButton"], [data-testid="stCheckbox"] label, .el-run-row input, summary',
    mark: '[data-action]:not([role="tab"])',
    link: '[data-testid="stPageLink-NavLink"], [data-testid="stTopNavLink"], a.el-link',
  }
  const root = document.querySelector('[data-testid="stDialog"]') ?? document
  const found = []
  globalThis.walkControls = []
  for (const [kind, selector] of Object.entries(KINDS)) {
    for (const element of root.querySelectorAll(selector)) {
      if (element.disabled || !element.checkVisibility({ visibilityProperty: true })) continue
      const keyed = element.closest('[data-testid="stElementContainer"][class*="st-key-"]')
      found.push({
        kind,
        index: walkControls.push(element) - 1,
        key: keyed?.className.match(/st-key-(\S+)/)[1] ?? "",
        label: (element.ariaLabel || element.innerText || "").replace(/\s+/g, " ").trim().slice(0, 50),
        text: element.value ?? "",
        is_in_form: !!element.closest('[data-testid="stForm"]'),
      })
    }
  }
  return found
}
