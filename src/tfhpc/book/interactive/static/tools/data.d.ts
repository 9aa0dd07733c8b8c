// What the build writes for the two tools. See explain/javascript.py and workbook/job_script.py.

interface LogEntry {
  name: string;
  title: string;
  anchor: string;
  kind: string;
  means: string;
  fix: string;
  bash: string;
  python: string;
  patterns: [source: string, words: string[]][];
  trails: string[];
  details: [source: string, says: string][];
  explains: string[];
  more_lines: number;
  lasting: boolean;
  set_up: boolean;
  after_set_up: boolean;
  raised: boolean;
  proves: string;
  proof: string;
  check: string;
}

interface LogPattern {
  entry: LogEntry;
  source: string;
  words: string[];
}

declare const LOG_RULES: {
  entries: LogEntry[]; // in order of rank
  signs: Record<string, [source: string, flags: string]>;
  shapes: Record<string, [source: string, flags: string]>;
  limits: Record<"failures" | "repeats" | "tail_lines" | "unknown" | "warning_lines" | "piece", number>;
  clues: string[];
  exit_codes: string[];
  wording: Record<string, string>;
  checks: Record<string, { says: string; bash: string }>;
  redaction: {
    patterns: Record<string, [source: string, flags: string]>;
    values: [source: string, flags: string][];
    arguments: [source: string, flags: string][];
    words: string[];
  };
};

type JobRange = Record<"least" | "usual" | "most", number>;

interface JobShape {
  plain: string;
  resuming: string;
  cores: JobRange;
  memory: JobRange | null;
  minutes: JobRange & { resuming: number };
  account: { usual: string; needed: boolean; suffix: string };
}

interface JobCluster {
  title: string;
  profile: string;
  notes: string;
  untested: boolean;
  container: boolean;
  suffixes: string[];
  shapes: Record<string, JobShape | { gpus: string } | { nodes: string }>; // by "GPUSxNODES"
}

type JobField = "gpus" | "nodes" | "hours" | "minutes" | "cores" | "memory" | "account" | "program";
type JobMessages = Partial<Record<JobField, string>>;
