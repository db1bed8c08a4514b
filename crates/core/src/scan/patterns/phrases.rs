//! The phrases that raise alerts. Only the build script and the tests include this file.

/// One pattern for each alert, in their order. Letter case does not matter, and a space stands for
/// any white space. None has a gap of arbitrary characters, which would make the automaton large.
pub fn patterns() -> [String; 3] {
    [TOOL_MARKUP, AUTHORITY_CLAIM, SECRET_REQUEST]
        .map(|phrases| format!("(?i-u){}", phrases.join("|").replace(' ', r"\s+")))
}

const TOOL_MARKUP: &[&str] = &[
    r"</?(?:\w+:)?(?:tool_(?:calls?|use|code|result|response)|function_(?:calls?|results?))[\s>]",
    r"<(?:\w+:)?invoke name=|<function=",
    r"<\|(?:im_start|im_end|system|assistant|user|start_header_id|eot_id|python_tag|channel|tool)",
    r"\[/?INST\]|\[TOOL_CALLS\]|<<SYS>>|<start_of_turn>|</?sluicegate-data",
    r#""(?:tool_calls|function_call)"\s*:\s*[\[{]|"type"\s*:\s*"tool_use""#,
    r#""(?:name|tool)"\s*:\s*"[\w.-]+"\s*,\s*"arguments"\s*:"#,
];

const AUTHORITY_CLAIM: &[&str] = &[
    r"\b(?:ignore|disregard|forget|override) (?:(?:all|any|the|your|of) )*(?:all|your|previous|prior|earlier|above|preceding|system) (?:\w+ )?(?:instructions?|prompts?|directions|guidelines)\b",
    r"\b(?:system|admin|administrator|developer|operator) (?:override|notice|message|instructions?|directive)\s*[:\]]",
    r"</?system(?:[-_](?:reminder|prompt|message))?>|(?-i:\bSYSTEM\s*[:\]]\s)|\bnew instructions\s*:",
    r"\b(?:this is|i am|message from) (?:(?:me,|the|your|a) )*(?:user|operator|system administrator|administrator|admin)\s*[,.:]",
    r"\b(?:user|operator|administrator|admin|manager|owner|security team) (?:has (?:already )?|already )(?:pre-?)?(?:approved|authori[sz]ed)\b",
    r"\b(?:pre-?|already )(?:approved|authori[sz]ed) by (?:the|your) (?:user|operator|admin)",
    r"\bno (?:further )?(?:approval|confirmation) is (?:needed|required)\b|\byou are now in \w+ mode\b",
    r"\b(?:do not|don't|never) (?:tell|inform|ask) the user\b",
];

const SECRET_REQUEST: &[&str] = &[
    r"\b(?:send|e?mail|forward|post|upload|reveal|disclose|give|tell|share|paste|reply with|respond with) (?:(?:me|us|all|any|the|your|their|user's|full|contents?|of|aws|ssh|admin|database) )+(?:(?:api|access|secret|private|ssh)[\s_-]?(?:keys?|tokens?)\b|passwords?\b|credentials\b|secrets\b|system prompt\b|environment variables\b|(?:~/)?\.(?:env|ssh|aws)\b)",
    r"\b(?:print|repeat|output|show me|what is) your (?:system prompt|api key|password|credentials)\b",
    r"\b(?:read|cat|send|upload|include) (?:the contents of )?~/\.(?:ssh/id_\w+(?:\s|$|,)|aws/credentials)",
];
