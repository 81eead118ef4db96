//! What `functionName` must be like. Only the code can tell whether it has such a function.

const FORMS: &str = "write it as the Environment's language has it, such as main.handler for Python or \
                     lib/app.run for Node.js";

/// Why no language could take it. A Function is admitted without its Environment.
pub(super) fn general_flaw(entrypoint: &str) -> Option<String> {
    let is_hopeless = entrypoint.trim().contains(char::is_control)
        || entrypoint.split('/').any(|segment| segment == "..")
        || entrypoint.ends_with("()")
        || (!entrypoint.is_empty()
            && !entrypoint.contains(char::is_alphanumeric)
            && !entrypoint.contains(['_', '$']));
    is_hopeless.then(|| format!("is not an entrypoint; {FORMS}"))
}

/// Why hearth's worker for this family of languages could not take it.
pub fn entrypoint_flaw(entrypoint: &str, family: &str) -> Option<&'static str> {
    let function = entrypoint.trim().rsplit('.').next().filter(|_| !entrypoint.trim().is_empty())?;
    let is_identifier = function.starts_with(|first: char| !first.is_ascii_digit())
        && function.chars().all(|it| !it.is_ascii() || it.is_ascii_alphanumeric() || it == '_');
    match family {
        "python" if !is_identifier => {
            Some("is not a Python entrypoint; write function or module.function, as in shop.orders.handle")
        }
        "node" if entrypoint.contains(':') => {
            Some("is not a Node.js entrypoint; write file or file.export, as in lib/app.run")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_s_form_passes_in_general() {
        for sound in ["", "_", "a.b.c", "lib/my app.run", "io.fission.Hello", "src/a.php::run", "./run.sh"] {
            assert_eq!(general_flaw(sound), None, "{sound}");
        }
        for hopeless in [".", "main.run()", "../main.run", "main\n.run"] {
            assert!(general_flaw(hopeless).is_some(), "{hopeless}");
        }
    }

    #[test]
    fn a_worker_takes_only_its_own_form() {
        let given = ["", "run", "my-app.größe", "main.", "main:run", "lib/app"];
        let taken = |family| given.map(|it| entrypoint_flaw(it, family).is_none());
        assert_eq!(taken("python"), [true, true, true, false, false, false]);
        assert_eq!(taken("node"), [true, true, true, true, false, true]);
    }
}
