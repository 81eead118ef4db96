//! Serialises `http`'s types, alone or in lists and pairs: `#[serde(with = "as_text")]`.

use http::{HeaderName, HeaderValue, Method, StatusCode};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{ObjectRef, Reason};

pub fn serialize<T: Textual, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    value.form().serialize(serializer)
}

pub fn deserialize<'de, T: Textual, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::read(T::Form::deserialize(deserializer)?).ok_or_else(|| Error::custom("this is not valid in HTTP"))
}

pub trait Textual: Sized {
    type Form: Serialize + DeserializeOwned;

    fn form(&self) -> Self::Form;

    fn read(form: Self::Form) -> Option<Self>;
}

macro_rules! textual {
    ($($type:ty => $form:ty, $write:expr, $read:expr;)*) => {$(
        impl Textual for $type {
            type Form = $form;

            fn form(&self) -> $form {
                $write(self)
            }

            fn read(form: $form) -> Option<Self> {
                $read(form)
            }
        }
    )*};
}

textual! {
    HeaderName => String, Self::to_string, |text| Self::try_from(text).ok();
    Method => String, Self::to_string, |text: String| text.parse().ok();
    StatusCode => u16, Self::as_u16, |code| Self::from_u16(code).ok();
    HeaderValue => String, to_latin1, from_latin1;
    String => Self, Self::clone, Some;
    Reason => Self, Self::clone, Some;
    ObjectRef => Self, Self::clone, Some;
}

/// A character for each byte, since a value need not be UTF-8.
fn to_latin1(value: &HeaderValue) -> String {
    value.as_bytes().iter().copied().map(char::from).collect()
}

fn from_latin1(text: String) -> Option<HeaderValue> {
    text.chars().map(|it| u8::try_from(it).ok()).collect::<Option<Vec<u8>>>()?.try_into().ok()
}

impl<T: Textual> Textual for Option<T> {
    type Form = Option<T::Form>;

    fn form(&self) -> Self::Form {
        self.as_ref().map(T::form)
    }

    fn read(form: Self::Form) -> Option<Self> {
        form.map_or(Some(None), |form| T::read(form).map(Some))
    }
}

impl<T: Textual> Textual for Vec<T> {
    type Form = Vec<T::Form>;

    fn form(&self) -> Self::Form {
        self.iter().map(T::form).collect()
    }

    fn read(form: Self::Form) -> Option<Self> {
        form.into_iter().map(T::read).collect()
    }
}

impl<A: Textual, B: Textual> Textual for (A, B) {
    type Form = (A::Form, B::Form);

    fn form(&self) -> Self::Form {
        (self.0.form(), self.1.form())
    }

    fn read((a, b): Self::Form) -> Option<Self> {
        A::read(a).zip(B::read(b))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_that_is_not_utf8_reads_back() {
        let headers = vec![(HeaderName::from_static("a"), HeaderValue::from_bytes(b"\xff\xc3\xa9").unwrap())];
        assert_eq!(Textual::read(headers.form()), Some(headers));
    }

    #[test]
    fn what_http_forbids_is_refused() {
        assert_eq!(HeaderValue::read("a\r\nb".into()), None);
        assert_eq!(Option::<HeaderName>::read(Some("a b".into())), None);
    }
}
