BEGIN TRANSACTION;
CREATE TABLE brime_charges (
	id VARCHAR(32) NOT NULL,
	day VARCHAR(10) NOT NULL,
	booked_at FLOAT NOT NULL,
	credits FLOAT NOT NULL,
	tariff VARCHAR(50) NOT NULL,
	pipeline VARCHAR(250) NOT NULL,
	task VARCHAR(250) NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "brime_charges" VALUES('c70ea99d725c4b309a8e39688445598a','2027-01-03',1798956000.0,5.0,'research basic','watch','ask');
INSERT INTO "brime_charges" VALUES('399099a42f754c1ebe6982c98636d2fe','2027-01-04',1799042400.0,20.0,'research deep','watch','ask');
CREATE TABLE brime_days (
	day VARCHAR(10) NOT NULL,
	credits FLOAT NOT NULL,
	PRIMARY KEY (day)
);
INSERT INTO "brime_days" VALUES('2027-01-03',5.0);
INSERT INTO "brime_days" VALUES('2027-01-04',20.0);
CREATE TABLE brime_ledger (
	id INTEGER NOT NULL,
	version INTEGER NOT NULL,
	monthly FLOAT,
	daily FLOAT,
	PRIMARY KEY (id)
);
INSERT INTO "brime_ledger" VALUES(1,1,2000.0,200.0);
CREATE TABLE brime_prices (
	tariff VARCHAR(50) NOT NULL,
	credits FLOAT NOT NULL,
	PRIMARY KEY (tariff)
);
INSERT INTO "brime_prices" VALUES('research deep',20.0);
CREATE INDEX ix_brime_charges_day ON brime_charges (day);
COMMIT;
